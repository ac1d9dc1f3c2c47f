//! Values, commands and rules of Erelong.
