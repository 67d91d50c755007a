"""The uncleaned copy of each delivered file, and which files make up each day."""
