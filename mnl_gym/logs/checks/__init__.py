"""Does a log contradict its model? The tests, and the richer models that they point to."""
