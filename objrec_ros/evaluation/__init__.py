"""Results against the truth of a BOP data set, or against an earlier run."""
