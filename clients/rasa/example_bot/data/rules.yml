version: "3.1"

rules:
  - rule: Say what the bot can do
    steps:
      - intent: greet
      - action: utter_greet
  - rule: Start a booking
    steps:
      - intent: book_table
      - action: booking_form
      - active_loop: booking_form
  - rule: Offer the booking once the form is full
    condition:
      - active_loop: booking_form
    steps:
      - action: booking_form
      - active_loop: null
      - slot_was_set:
          - requested_slot: null
      - action: utter_offer_booking
  - rule: Book, and offer a reminder
    steps:
      - intent: confirm_booking
      - action: utter_offer_reminder
  - rule: Set the reminder
    steps:
      - intent: accept_reminder
      - action: utter_reminder_set
  - rule: Check before cancelling
    steps:
      - intent: cancel_booking
      - action: utter_check_cancellation
  - rule: Cancel
    steps:
      - intent: confirm_cancellation
      - action: utter_cancelled
  - rule: Take no for an answer
    steps:
      - or:
          - intent: decline_booking
          - intent: decline_reminder
          - intent: keep_booking
      - action: utter_all_right
  - rule: Answer questions about the menu
    steps:
      - intent: ask_menu
      - action: utter_ask_menu
  - rule: Apologise, and go back to where the conversation was
    steps:
      - intent: nlu_fallback
      - action: action_default_fallback
