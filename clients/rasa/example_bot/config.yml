recipe: default.v1
assistant_id: restaurant
language: en

pipeline:
  - name: WhitespaceTokenizer
  - name: CountVectorsFeaturizer
  # It comes first, so a weekday keeps its name. The server's `day` would be a date.
  - name: RegexEntityExtractor
  - name: dialog_nlu.DialogNluClassifier
    url: http://localhost:8080
  - name: ResponseSelector
    retrieval_intent: ask_menu
    epochs: 30
    learning_rate: 0.01
    constrain_similarities: true
    random_seed: 1
  - name: FallbackClassifier
    threshold: 0.5

policies:
  - name: RulePolicy
