"""One side against another: tonight against a baseline, or an arm against the control.

Each night keeps a `panel` of its searches, and `change_test` takes two sides' panels through these:

    matching                 pair the searches by query and device
    propensity, satisfaction calibrate examination and dwell for each side
    relevance, imputation    judge the results, by clicks and by grades
    scores, estimate         doubly robust AP, and its change in each of the `cells`
    verdicts, witnesses      test the changes, and hold the sources against each other
    attribution, arms        say what is behind a drop

`churn` notices launches, and `index` chains the changes into a level.
"""
