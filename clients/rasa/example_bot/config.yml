recipe: default.v1
assistant_id: restaurant
language: en

pipeline:
  - name: WhitespaceTokenizer
  - name: CountVectorsFeaturizer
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
