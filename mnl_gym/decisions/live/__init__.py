"""Learning live: `Seller`, its book of offers, its shelf and its file."""
