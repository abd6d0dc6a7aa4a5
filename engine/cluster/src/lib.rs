//! Membership, placement and fragments on other nodes.
