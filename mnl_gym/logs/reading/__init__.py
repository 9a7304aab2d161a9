"""From a table as users keep it to a `ChoiceLog`."""
