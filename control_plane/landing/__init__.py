"""From an approval to a receipt: run, judge, seal, journal, roll forward."""
