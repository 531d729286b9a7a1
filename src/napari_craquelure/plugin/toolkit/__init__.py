"""What docks and windows are built from: layouts, choosers, dialogs, and jobs with a progress bar."""
