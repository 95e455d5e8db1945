"""The experiments of the two papers, as `dkde reproduce` runs them."""
