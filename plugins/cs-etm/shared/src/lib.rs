//! The cs-etm plugin as a shared object. It is a crate of its own, because one program cannot hold
//! two crates that export the same symbol.

ptframe_sdk::export!(ptframe_cs_etm::CsEtm);
