"""One module or folder for each command, named as the command is."""
