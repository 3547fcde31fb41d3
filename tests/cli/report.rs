//! `report`, flame graphs and timelines.
