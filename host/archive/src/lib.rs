//! Gathers a recording and the files that it needs in one folder.
