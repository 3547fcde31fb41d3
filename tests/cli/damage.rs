//! Cut, corrupt and hostile input.
