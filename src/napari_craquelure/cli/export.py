"""The commands that hand an examination on."""

import typer

app = typer.Typer(help="Export an examination as layers, a web page, a dossier or a figure.", no_args_is_help=True)
