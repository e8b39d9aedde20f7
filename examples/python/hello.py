import xamq

with xamq.connect("./data") as connection:
    session = connection.session()
    with session.transaction():
        session.send("orders", "two coffees")

    with session.transaction():
        print(session.consumer("orders").receive().text)
