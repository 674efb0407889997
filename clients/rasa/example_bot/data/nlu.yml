version: "3.1"

# The server knows the intents and entities. Rasa needs examples only for its own extractor and its response selector.
nlu:
  - intent: book_table
    examples: |
      - a table for [Monday](day), please
      - can we come on [Saturday](day)
  - lookup: day
    examples: |
      - Monday
      - Tuesday
      - Wednesday
      - Thursday
      - Friday
      - Saturday
      - Sunday
  - intent: ask_menu/vegan
    examples: |
      - is there anything vegan
      - which dishes are vegan
      - do you have vegan options
      - any plant based mains on the menu
  - intent: ask_menu/dessert
    examples: |
      - is there anything for dessert
      - which desserts are on the menu
      - do you have a dessert list
      - any sweet things to finish with
