"""The commands that read aligned images."""

import typer

app = typer.Typer(help="Find what is hidden or has changed, and suppress a weave or a cradle.", no_args_is_help=True)
