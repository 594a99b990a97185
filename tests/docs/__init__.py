"""The examples of README.md and docs/ work. `docs/compatibility.md` says what each fence means."""
