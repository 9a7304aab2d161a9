"""The Gymnasium environments: one market, made of a supply, customers and a benchmark."""
