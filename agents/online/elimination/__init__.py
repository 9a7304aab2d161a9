"""The parts of the agents that split their rounds into bins and eliminate by levels."""
