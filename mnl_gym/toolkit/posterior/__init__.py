"""One posterior over θ and an effect for each item, for `adaptive`, `recommend` and `Seller`."""
