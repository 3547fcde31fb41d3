//! The Arm CoreSight decoder: ETMv3, PTM, ETMv4 and ETE.
