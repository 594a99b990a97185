"""The parts of scripts/freqtrade-check. The files in inside/ run in freqtrade's own process."""
