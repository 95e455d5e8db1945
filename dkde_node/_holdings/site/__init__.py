"""`--min-rows`: rows enter a site's slices and history only as atoms of so many rows."""
