"""Tables of observations, as spreadsheets, Stata and R write them."""
