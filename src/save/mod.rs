//! Saves and snapshots.
