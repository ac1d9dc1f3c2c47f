//! A durable engine for messages that are due later.
