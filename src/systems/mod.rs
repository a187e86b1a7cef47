//! Running a frame.
