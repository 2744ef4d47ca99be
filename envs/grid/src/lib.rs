//! Voltage control by datacenter batch size, as an rlg environment.
