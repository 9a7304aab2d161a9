"""Where runs are played: `workers` hands each `parcel` to a `process`, here or on a cluster."""
