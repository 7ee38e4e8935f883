"""Where data comes from: names in the catalogue, files, folders and the Hub."""
