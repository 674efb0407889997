version: "3.1"

intents:
  - accept_reminder
  - ask_hours
  - ask_location
  - ask_menu
  - book_table
  - cancel_booking
  - change_booking
  - confirm_booking
  - confirm_cancellation
  - decline_booking
  - decline_reminder
  - give_name
  - give_party_size
  - give_time
  - goodbye
  - greet
  - keep_booking
  - talk_to_human
  - thanks

entities:
  - booking_ref
  - day
  - diet
  - name
  - party_size
  - time

slots:
  day:
    type: text
    initial_value: tonight
    influence_conversation: false
    mappings:
      - type: from_entity
        entity: day
  party_size:
    type: any
    mappings:
      - type: from_entity
        entity: party_size

forms:
  booking_form:
    required_slots:
      - party_size

responses:
  utter_greet:
    - text: Hello. I can book a table, cancel one, or tell you about the menu.
  utter_ask_party_size:
    - text: How many people?
  utter_offer_booking:
    - text: Shall I book a table for {party_size}, {day}?
      buttons:
        - title: Yes, book it
          payload: /confirm_booking
        - title: No, thanks
          payload: /decline_booking
  utter_offer_reminder:
    - text: Booked. Would you like a text reminder?
  utter_reminder_set:
    - text: I'll text you on the day.
  utter_check_cancellation:
    - text: Do you really want to cancel your booking?
  utter_cancelled:
    - text: Your booking is cancelled.
  utter_all_right:
    - text: All right. Anything else?
  utter_ask_menu/vegan:
    - text: Three of our mains are vegan.
  utter_ask_menu/dessert:
    - text: For dessert there is lemon tart or sorbet.
  utter_default:
    - text: Sorry, I can't help with that.
