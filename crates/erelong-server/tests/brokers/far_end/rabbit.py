"""Makes calls on RabbitMQ with pika: one line of JSON in, and one out."""

import base64
import json
import sys

import pika


def typed(value):
    return value["bytes"].encode() if isinstance(value, dict) and "bytes" in value else value


def binary(value):
    """Puts the byte 0xFF in place of each replacement character."""
    if isinstance(value, dict):
        return {binary(name): binary(inner) for name, inner in value.items()}
    if isinstance(value, str) and "\ufffd" in value:
        return value.encode().replace("\ufffd".encode(), b"\xff")
    return value


def publish(channel, exchange, routing_key, letters):
    channel.tx_select()
    for letter in map(binary, letters):
        properties = letter["properties"]
        key = properties.pop("routing_key", routing_key)
        headers = {name: typed(value) for name, value in letter["headers"].items()}
        properties = pika.BasicProperties(delivery_mode=2, message_id=letter["id"], headers=headers, **properties)
        channel.basic_publish(exchange, key, base64.b64decode(letter["body"]), properties)
    channel.tx_commit()


def depth(channel, queue):
    found = channel.queue_declare(queue, passive=True).method
    return {"messages": found.message_count, "consumers": found.consumer_count}


def take_all(channel, queue):
    letters = []
    deliveries = channel.consume(queue)
    for _ in range(depth(channel, queue)["messages"]):
        method, properties, body = next(deliveries)
        properties = {name: value for name, value in vars(properties).items() if value is not None}
        letters.append(
            {
                "id": properties.pop("message_id", None),
                "headers": properties.pop("headers", {}),
                "body": base64.b64encode(body).decode(),
                "properties": {**properties, "routing_key": method.routing_key},
            }
        )
    if letters:
        channel.basic_ack(method.delivery_tag, multiple=True)
    return letters


for line in sys.stdin:
    name, arguments = json.loads(line)
    # A connection for each call, since a test may kill the broker between two.
    with pika.BlockingConnection(
        pika.ConnectionParameters("127.0.0.1", int(sys.argv[1]), stack_timeout=90)
    ) as connection:
        channel = connection.channel()
        if name in ("publish", "depth", "take_all"):
            result = globals()[name](channel, **arguments)
        else:
            getattr(channel, name)(**arguments)
            result = None
    print(json.dumps(result, default=lambda value: {"bytes": value.decode()}), flush=True)
