import boto3
import pytest
from botocore.stub import Stubber
from moto import mock_aws

from chalicelib.model.errors import Invalid, Transient
from chalicelib.outbound import mail, sqs


@pytest.fixture
def client(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("ALMANAC_ALLOW_QUEUES", "{tenant}_* almanac-*")
    monkeypatch.delenv("AWS_ENDPOINT_URL", raising=False)
    with mock_aws():
        yield boto3.Session("testing", "testing", region_name="eu-west-1").client


@pytest.fixture
def queues(client):
    return client("sqs")


@pytest.fixture
def send(queues):
    own = [queues.create_queue(QueueName="almanac-worker")["QueueUrl"]]

    def send(queue, body=b'{"a":1}', message_id="1"):
        headers = {"almanac-job-id": "nightly", "empty": ""}
        sqs.send(queues, "acme", queue, body=body, headers=headers, message_id=message_id, own_queues=own)

    return send


def received(queues, url):
    options = {"MessageAttributeNames": ["All"], "MaxNumberOfMessages": 10}
    return queues.receive_message(QueueUrl=url, **options)["Messages"]


def test_a_message_carries_its_headers_as_attributes(queues, send):
    url = queues.create_queue(QueueName="acme_orders")["QueueUrl"]
    send("acme_orders", '"я\uffff"'.encode())
    (message,) = received(queues, url)
    assert message["Body"] == '"я\\uffff"'
    assert message["MessageAttributes"] == {"almanac-job-id": {"DataType": "String", "StringValue": "nightly"}}


def test_a_fifo_queue_keeps_order_and_drops_a_repeat(queues, send):
    url = queues.create_queue(QueueName="acme_orders.fifo", Attributes={"FifoQueue": "true"})["QueueUrl"]
    for number in "112":
        send("acme_orders.fifo", number.encode(), number * 200)
    assert [message["Body"] for message in received(queues, url)] == ["1", "2"]


@pytest.mark.parametrize(
    ("queue", "words"),
    [
        ("acme_missing", "'acme_missing' failed: the queue does not exist"),
        ("other_orders", "ALMANAC_ALLOW_QUEUES"),
        ("almanac-worker", "Almanac's own"),
        ("almanac-worker-dead", "Almanac's own"),
        ("acme_x/../almanac-worker", "not an SQS queue's name"),
    ],
)
def test_a_queue_that_is_missing_or_not_the_tenants_is_final(send, queue, words):
    with pytest.raises(Invalid, match=words):
        send(queue)


def test_an_oversized_message_is_final_and_throttling_is_not(queues, send):
    with pytest.raises(Invalid, match="at most 1,048,576 bytes"):
        send("acme_orders", b"x" * sqs.MAX_BYTES)
    with Stubber(queues) as stub, pytest.raises(Transient, match="RequestThrottled"):
        stub.add_client_error("send_message", "RequestThrottled")
        send("acme_orders")


def test_mail_keeps_users_text_out_of_its_headers(client):
    ses, sent = client("ses"), []
    ses.meta.events.register("provide-client-params.ses.SendEmail", lambda params, **_: sent.append(params))
    with pytest.raises(Invalid, match="not verified"):
        mail.send(ses, "almanac@example.com", "ops@example.com", "s", "t")
    ses.verify_email_identity(EmailAddress="almanac@example.com")
    mail.send(ses, "almanac@example.com", "ops@example.com; it@пример.рф", "Ёж\r\nBcc: x@example.com", "<b>")
    assert sent[1]["Destination"] == {"ToAddresses": ["ops@example.com", "it@xn--e1afmkfd.xn--p1ai"]}
    assert sent[1]["Message"]["Subject"]["Data"] == "Ёж Bcc: x@example.com"
    assert sent[1]["Message"]["Body"] == {"Text": {"Data": "<b>", "Charset": "UTF-8"}}
    with pytest.raises(Invalid, match="not an email address"):
        mail.send(ses, "almanac@example.com", "ops@example.com\nBcc: x@example.com", "s", "t")
