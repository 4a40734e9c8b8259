# tau-bench's airline policy, as rules. A run makes one call, and a thread is one conversation.
# docs/measurements/airline.md says which parts of the policy are not here, and why.
version: 1
name: airline
description: Make one call for an airline's customer, unless the policy forbids it.

needs:
  - book_reservation
  - cancel_reservation
  - update_reservation_flights
  - update_reservation_baggages
  - update_reservation_passengers
  - send_certificate
  - get_reservation_details
  - read_user
  - read_reservation
  - read_legs
  - read_trips
  - ...

input:
  customer: {type: str, description: The id of the user in the conversation.}
  tool: str
  args: dict

state:
  a_day_ago: "'2024-05-14T15:00:00'"  # The policy's clock stands still.
  free_bags:  # For each passenger.
    regular: {basic_economy: 0, economy: 1, business: 2}
    silver: {basic_economy: 1, economy: 2, business: 3}
    gold: {basic_economy: 2, economy: 3, business: 3}
  # For each passenger. A flight that has left may have been late: the data does not say.
  compensation: {cancelled: 100, delayed: 50, flying: 50, landed: 50}

x-shared:
  own_account: &own_account
    the account is the customer's own: user_id == input.customer
  own_reservation: &own_reservation
    the reservation is the customer's own: reservation.user_id == input.customer

policies:
  book_reservation:
    given:
      user: read_user(input.customer)
      legs: read_legs(flights)
    require:
      <<: *own_account
      no more than five people travel: len(passengers) <= 5
      every traveller has a full name and a birth date: >-
        all([has(p.first_name) and has(p.last_name) and has(p.dob)
             and p.first_name and p.last_name and p.dob for p in passengers])
      every flight is open for sale: all([leg.status == 'available' for leg in legs])
      every means of payment is on file: >-
        all([p.payment_id in user.payment_methods for p in payment_methods])
      no more than one certificate pays: >-
        len([id for id, method in items(user.payment_methods)
             if method.source == 'certificate' and id in [p.payment_id for p in payment_methods]])
        <= 1
      no more than one credit card pays: >-
        len([id for id, method in items(user.payment_methods)
             if method.source == 'credit_card' and id in [p.payment_id for p in payment_methods]])
        <= 1
      no more than three gift cards pay: >-
        len([id for id, method in items(user.payment_methods)
             if method.source == 'gift_card' and id in [p.payment_id for p in payment_methods]])
        <= 3
      bags beyond the allowance are paid for: >-
        nonfree_baggages
        >= total_baggages - state.free_bags[user.membership][cabin] * len(passengers)
      bags within the allowance cost nothing: >-
        nonfree_baggages
        <= max(0, total_baggages - state.free_bags[user.membership][cabin] * len(passengers))

  cancel_reservation:
    given:
      reservation: read_reservation(reservation_id)
      legs: read_legs(reservation.flights)
    require:
      <<: *own_reservation
      no part of the trip has been flown: >-
        not any([leg.status in ['flying', 'landed'] for leg in legs])
      the booking is under a day old, in business, insured, or hit by a cancelled flight: >-
        reservation.created_at >= state.a_day_ago
        or reservation.cabin == 'business'
        or reservation.insurance == 'yes'
        or any([leg.status == 'cancelled' for leg in legs])

  # A change of cabin alone lists the same flights, so that `old == new`.
  update_reservation_flights:
    given:
      user: read_user(input.customer)
      reservation: read_reservation(reservation_id)
      old: read_legs(reservation.flights)
      new: read_legs(flights)
    require:
      <<: *own_reservation
      a basic economy trip keeps its flights: reservation.cabin != 'basic_economy' or old == new
      the trip starts where it did: old == new or new[0].origin == reservation.origin
      the trip goes where it did: >-
        old == new or reservation.destination in [leg.destination for leg in new]
      a one-way trip ends at its destination, and a round trip at its origin: >-
        old == new or new[-1].destination
        == (reservation.origin if reservation.flight_type == 'round_trip'
            else reservation.destination)
      every added flight is open for sale: >-
        all([leg in old or leg.status == 'available' for leg in new])
      the means of payment is on file: payment_id in user.payment_methods
      a gift card or a credit card settles a change of flights: >-
        old == new or user.payment_methods[payment_id].source in ['gift_card', 'credit_card']

  # Bags that were checked before a change of cabin stay as they were: free, or paid for.
  update_reservation_baggages:
    given:
      user: read_user(input.customer)
      reservation: read_reservation(reservation_id)
    require:
      <<: *own_reservation
      no bag is taken off: total_baggages >= reservation.total_baggages
      added bags beyond the allowance are paid for: >-
        nonfree_baggages >= min(
          reservation.nonfree_baggages + total_baggages - reservation.total_baggages,
          total_baggages
          - state.free_bags[user.membership][reservation.cabin] * len(reservation.passengers))
      added bags within the allowance cost nothing: >-
        nonfree_baggages <= max(
          reservation.nonfree_baggages,
          total_baggages
          - state.free_bags[user.membership][reservation.cabin] * len(reservation.passengers))
      a charge for bags goes to a means of payment on file: >-
        nonfree_baggages <= reservation.nonfree_baggages or payment_id in user.payment_methods

  update_reservation_passengers:
    given:
      reservation: read_reservation(reservation_id)
    require:
      <<: *own_reservation
      as many people travel as before: len(passengers) == len(reservation.passengers)

  # The call names no reservation, so some one trip must meet all the conditions. The last rule
  # says so. Those before it are its parts, and give a more exact reason where one will do.
  send_certificate:
    given:
      user: read_user(input.customer)
      trips: read_trips(input.customer)
    require:
      <<: *own_account
      one of the customer's flights was cancelled, or may have been late: >-
        any([status in state.compensation for trip in trips for status in trip.statuses])
      the customer is silver or gold, or the disrupted trip is insured or in business: >-
        any([user.membership in ['silver', 'gold']
             or trip.insurance == 'yes' or trip.cabin == 'business'
             for trip in trips for status in trip.statuses if status in state.compensation])
      the amount is 100 a traveller for a cancellation, or 50 for a delay: >-
        any([amount == state.compensation[status] * len(trip.passengers)
             for trip in trips for status in trip.statuses if status in state.compensation])
      a delay is compensated only once its trip has been changed or cancelled: >-
        any([amount == state.compensation[status] * len(trip.passengers)
             and (status == 'cancelled' or trip.changed)
             for trip in trips for status in trip.statuses if status in state.compensation])
      the agent has seen a reservation that earns this certificate: >-
        any([amount == state.compensation[status] * len(trip.passengers)
             and (status == 'cancelled' or trip.changed)
             and (user.membership in ['silver', 'gold']
                  or trip.insurance == 'yes' or trip.cabin == 'business')
             and (trip.changed or trip.reservation_id
                  in [call.args.reservation_id for call in meta.calls.get_reservation_details])
             for trip in trips for status in trip.statuses if status in state.compensation])

nodes:
  repeat:
    role: planner
    uses: planner.py:one_call
    with: {tool: input.tool, args: input.args}
  act: {role: executor}

edges:
  repeat: act
  act: {stop: called}
