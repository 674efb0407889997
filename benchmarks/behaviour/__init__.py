"""A behavioural suite for a broadband and mobile provider's support bot. All its text and labels are model-written.

train.csv has ten examples an intent and no out-of-scope rows. development.csv may guide the training recipe. test.csv
has the same kinds of case in other wordings, and nothing may be chosen by it.
"""
