"""Playing agents and comparing them.

`run` plays one episode. `compare` reads its `scenarios` and `entrants`, plays a `trial` for each
pair and seed through `parallel`, keeps each `outcome` in `storage`, and returns `results`, from
which `report` draws. `tune` and `paper` are built on `compare`.
"""
