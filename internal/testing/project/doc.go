// Package project has no code. Its tests hold the rules of the repository itself: the direction of imports and the
// public API.
package project
