"""The job. One customer passes through it in this order:

options, reading, population      the keywords are checked, and the source becomes rows
fresh, heirs; or likeness, reuse  the rows get segments, from a new fit or from a saved model
members, placement                that much, which is all that labels and means need
profiles, naming, simple_rules    who the segments are
assignments                       each row gets its fit and flags
finishing                         comparison, backtest, drift and movers complete the `result`
summary, storage (with schema)    summary.json, and the `model` as model.json
"""
