"""Checks that the build still has everything that the baselines in api/ promise. `scripts/api` runs it.

Each module reads one public surface from the build, and describes it as a list of `Fact`s.

The stock tools do not fit. griffe misses a string removed from a `Literal`, a renamed key of an `Unpack`ed
`TypedDict`, and a method that stops being `async`. cargo-semver-checks and cargo-public-api would have to be
compiled in CI, and read rustdoc's JSON for one crate, which lacks what `tidegate` re-exports from its core.
"""
