//! Only its dependency is used.

use libfuzzer_sys as _;
