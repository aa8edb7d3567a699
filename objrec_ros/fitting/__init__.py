"""What every method's proposals go through: refine, verify, select and track."""
