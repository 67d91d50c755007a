"""From imported files to cleaned days and folds."""
