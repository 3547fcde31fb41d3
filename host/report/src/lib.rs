//! Call trees, and the reports, flame graphs and timelines made from them.
