//! An OpenDSS reader and a three-phase unbalanced power flow.
