"""Alerts: `baselines` to compare with, `incidents` (what is wrong), their `log`, `paging` (who
hears of it), `wording`, `delivery` and `metrics`.
"""
