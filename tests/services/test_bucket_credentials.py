"""The chains of credentials and the signing of requests, against issuers and checking fronts on loopback."""

import base64
import functools
import hashlib
import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from faulty_proxy import forward
from http_server import HttpServer, Reply
from object_stores import AWS_KEY, AWS_SECRET, cloud_environment, gcs, s3  # noqa: F401
from programs import BIN, error_of, output_of

SQL = (BIN / "millrace", "sql", "--format=csv")


def round_trip(bucket):
    name = f"{bucket.url}/a b/é+%=&~"
    return f"INSERT OVERWRITE '{name}.csv' SELECT 7 AS n; SELECT n FROM '{name}*'"


def form_of(request):
    return dict(parse_qsl(request.body.decode()))


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path).resolve()


@functools.cache
def private_key():
    from cryptography.hazmat.primitives.asymmetric import rsa

    return rsa.generate_private_key(65537, 2048)


class Google:
    """Issues tokens as the token and metadata servers do, and lets those into a bucket that are still `valid`."""

    def __init__(self, bucket):
        self.bucket, self.valid, self.issued, self.lifetime, self.is_public = bucket, set(), 0, 3600, False
        self.issuer, self.front = HttpServer(self.issue), HttpServer(self.admit)

    def issue(self, request):
        if request.target == "/computeMetadata/v1/instance/service-accounts/default/token":
            assert request.headers["Metadata-Flavor"] == "Google"
        elif not self.accepts(form_of(request)):
            return Reply(400, json.dumps({"error": "invalid_grant", "error_description": "Bad Request"}))
        self.issued += 1
        self.valid.add(token := f"secret-token-{self.issued}")
        return Reply(200, json.dumps({"access_token": token, "expires_in": self.lifetime}))

    @staticmethod
    def accepts(form):
        from cryptography.hazmat.primitives import hashes
        from cryptography.hazmat.primitives.asymmetric import padding

        if form["grant_type"] == "refresh_token":
            return (form["client_id"], form["client_secret"], form["refresh_token"]) == ("id", "secret&", "1//secret")
        assert form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
        header, claims, signature = (base64.urlsafe_b64decode(part + "==") for part in form["assertion"].split("."))
        signed = form["assertion"].rpartition(".")[0].encode()
        private_key().public_key().verify(signature, signed, padding.PKCS1v15(), hashes.SHA256())
        claims = json.loads(claims)
        assert json.loads(header) == {"alg": "RS256", "typ": "JWT", "kid": "key-1"}
        assert claims["iat"] <= datetime.now(UTC).timestamp() < claims["exp"] <= claims["iat"] + 3600
        return claims["iss"] == "mill@example.org" and claims["scope"].endswith("/auth/cloud-platform")

    def admit(self, request):
        if self.is_public or request.headers.get("Authorization", "").removeprefix("Bearer ") in self.valid:
            return forward(self.bucket.address, request)
        return Reply(401, json.dumps({"error": {"code": 401, "message": "Invalid Credentials"}}))

    def user(self, **changes):
        fields = {
            "type": "authorized_user",
            "client_id": "id",
            "client_secret": "secret&",
            "refresh_token": "1//secret",
        }
        return json.dumps(fields | {"token_uri": self.issuer.url + "/token"} | changes)

    def service_account(self, **changes):
        from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

        pem = private_key().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
        fields = {"client_email": "mill@example.org", "private_key": pem, "private_key_id": "key-1"}
        return json.dumps(fields | {"type": "service_account", "token_uri": self.issuer.url + "/token"} | changes)

    def run(self, how=output_of, **settings):
        endpoint = {"CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE": self.front.url + "/storage/v1/"}
        return how(*SQL, round_trip(self.bucket), env=cloud_environment(**endpoint | settings))


@pytest.fixture
def google(gcs):  # noqa: F811
    google = Google(gcs)
    with google.issuer, google.front:
        yield google


def test_a_service_account_comes_before_the_metadata_server(google):
    key = write("key.json", google.service_account())
    assert google.run(GOOGLE_APPLICATION_CREDENTIALS=key, GCE_METADATA_HOST=google.issuer.address) == "n\n7\n"
    assert {request.target for request in google.issuer.requests} == {"/token"}


def test_the_user_of_gcloud_with_a_quota_project(google):
    write("home/.config/gcloud/application_default_credentials.json", google.user(quota_project_id="paying"))
    assert google.run(HOME=Path("home").resolve()) == "n\n7\n"
    assert {request.headers["x-goog-user-project"] for request in google.front.requests} == {"paying"}


def test_the_metadata_server_is_asked_again_when_a_token_expires(google):
    assert google.run(GCE_METADATA_HOST=google.issuer.address) == "n\n7\n"
    assert google.issued <= 2  # One for each statement.
    google.issued, google.lifetime = 0, 0
    google.front.requests.clear()
    assert google.run(GCE_METADATA_HOST=google.issuer.address) == "n\n7\n"
    assert google.issued == len(google.front.requests)


def test_a_revoked_token_is_replaced(google):
    def revoking(request):
        reply = google.admit(request)
        google.valid.clear()
        return reply

    with HttpServer(revoking) as google.front:
        assert google.run(GCE_METADATA_HOST=google.issuer.address) == "n\n7\n"


def test_a_metadata_server_that_starts_late_is_found(google):
    with HttpServer(lambda request: google.issue(request) if len(late.requests) > 2 else None) as late:
        assert google.run(GCE_METADATA_HOST=late.address) == "n\n7\n"


def test_without_google_credentials_only_a_public_bucket_opens(google):
    assert re.search("access is denied.*no Google credentials were found", google.run(error_of))
    google.is_public = True
    assert google.run() == "n\n7\n"


def test_an_emulator_is_sent_no_credentials(google):
    google.is_public = True
    key = write("key.json", google.user())
    assert google.run(STORAGE_EMULATOR_HOST=google.front.address, GOOGLE_APPLICATION_CREDENTIALS=key) == "n\n7\n"
    assert google.issuer.requests == []
    assert not any(request.headers["Authorization"] for request in google.front.requests)


def test_wrong_google_credentials_are_explained_without_secrets(google):
    for text, cause in [
        (google.user(refresh_token="1//another-secret"), "are refused (HTTP 400: invalid_grant: Bad Request)"),
        (google.service_account(client_email="gone@example.org"), "the service account gone@example.org in"),
        (google.service_account(private_key="secret"), "is not a key in PEM"),
        (google.user(client_id=None), "have no client_id"),
        (google.user(type="external_account"), "only service_account and authorized_user are read"),
        (google.user()[:-2], "is not a JSON file"),
    ]:
        error = google.run(error_of, GOOGLE_APPLICATION_CREDENTIALS=write("key.json", text))
        assert cause in error
        assert not re.search("secret&|//secret|another-secret|PRIVATE", error)
    assert "names gone.json, which does not exist" in google.run(error_of, GOOGLE_APPLICATION_CREDENTIALS="gone.json")
    assert "secret" not in google.run(error_of, GOOGLE_APPLICATION_CREDENTIALS=google.user())


class Amazon:
    """Issues keys as STS, a container's agent and an instance do, and checks each request's signature with botocore."""

    def __init__(self, bucket):
        self.bucket, self.region, self.lifetime, self.is_public = bucket, "us-east-1", 3600, False
        self.keys = {AWS_KEY: (AWS_SECRET, None), "PARENT": ("parent-secret", None)}
        self.used = []
        self.issuer, self.front = HttpServer(self.issue), HttpServer(self.admit)

    def signer_of(self, request, service):
        """The key that has signed it rightly, or None."""
        from botocore.auth import S3SigV4Auth, SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        pattern = r"AWS4-HMAC-SHA256 Credential=(\w+)/\d+/(.*?)/.*, SignedHeaders=(.*), Signature=(.*)"
        key, region, names, signature = re.fullmatch(pattern, request.headers["Authorization"]).groups()
        secret, token = self.keys[key]
        assert request.headers["X-Amz-Security-Token"] == token
        assert {name.lower() for name in request.headers if re.match("(?i)x-amz|host", name)} <= set(names.split(";"))
        assert service != "s3" or request.headers["x-amz-content-sha256"] == hashlib.sha256(request.body).hexdigest()
        headers = {name: request.headers[name] for name in names.split(";")}
        again = AWSRequest(request.method, f"http://{request.headers['Host']}{request.target}", headers, request.body)
        again.context["timestamp"] = request.headers["X-Amz-Date"]
        auth = (S3SigV4Auth if service == "s3" else SigV4Auth)(Credentials(key, secret), service, region)
        is_right = auth.signature(auth.string_to_sign(again, auth.canonical_request(again)), again) == signature
        return key if is_right else None

    def admit(self, request):
        def refuse(status, code, **headers):
            return Reply(status, f"<Error><Code>{code}</Code><Message>No.</Message></Error>", headers)

        if "Authorization" not in request.headers:
            if not self.is_public:
                return refuse(403, "AccessDenied")
            request.headers["Authorization"] = f"AWS4-HMAC-SHA256 Credential={AWS_KEY}/0/us-east-1/s3/aws4_request"
        elif f"/{self.region}/s3/" not in request.headers["Authorization"]:
            return refuse(301, "PermanentRedirect", **{"x-amz-bucket-region": self.region})
        elif key := self.signer_of(request, "s3"):
            self.used.append(key)
        else:
            return refuse(403, "SignatureDoesNotMatch")
        return forward(self.bucket.address, request)

    def new_keys(self, kind, token_name):
        key = f"{kind}{len(self.keys)}"
        secret, token = self.keys[key] = f"secret/{key}", f"secret+token/{key}="
        expiry = (datetime.now(UTC) + timedelta(seconds=self.lifetime)).strftime("%Y-%m-%dT%H:%M:%SZ")
        return {"AccessKeyId": key, "SecretAccessKey": secret, token_name: token, "Expiration": expiry}

    def issue(self, request):
        match request.method, request.target, request.headers["X-aws-ec2-metadata-token"]:
            case "PUT", "/latest/api/token", None if request.headers["X-aws-ec2-metadata-token-ttl-seconds"]:
                return Reply(200, "session")
            case "GET", "/latest/meta-data/iam/security-credentials/", "session":
                return Reply(200, "miller\n")
            case "GET", "/latest/meta-data/iam/security-credentials/miller", "session":
                return Reply(200, json.dumps(self.new_keys("INSTANCE", "Token")))
            case "GET", "/agent", None if request.headers["Authorization"] == "secret-pass":
                return Reply(200, json.dumps(self.new_keys("CONTAINER", "Token")))
            case "POST", "/", None:
                return self.assume_role(request, form_of(request))
        return Reply(401)

    def assume_role(self, request, form):
        assert (form["Version"], form["RoleArn"]) == ("2011-06-15", "arn:aws:iam::1:role/miller")
        assert form["RoleSessionName"]
        if form["Action"] == "AssumeRole":
            kind, is_allowed = "ROLE", self.signer_of(request, "sts") == "PARENT" and form["ExternalId"] == "x"
        else:
            kind, is_allowed = "WEB", form["WebIdentityToken"] == "secret-pass"
        if not is_allowed:
            return Reply(403, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>")
        keys = "".join(f"<{name}>{value}</{name}>" for name, value in self.new_keys(kind, "SessionToken").items())
        result = form["Action"] + "Result"
        return Reply(200, f"<Response><{result}><Credentials>{keys}</Credentials></{result}></Response>")

    def run(self, how=output_of, statement=None, **settings):
        endpoints = {
            "AWS_ENDPOINT_URL_S3": self.front.url,
            "AWS_ENDPOINT_URL_STS": self.issuer.url,
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.issuer.url,
        }
        self.used.clear()
        return how(*SQL, statement or round_trip(self.bucket), env=cloud_environment(**endpoints | settings))

    def kind_of_keys(self, **settings):
        assert self.run(**settings) == "n\n7\n"
        (kind,) = {key.rstrip("0123456789") for key in self.used}
        return kind


@pytest.fixture
def amazon(s3):  # noqa: F811
    amazon = Amazon(s3)
    with amazon.issuer, amazon.front:
        yield amazon


OWN_KEYS = {"AWS_ACCESS_KEY_ID": AWS_KEY, "AWS_SECRET_ACCESS_KEY": AWS_SECRET}
WEB_IDENTITY = {"AWS_WEB_IDENTITY_TOKEN_FILE": "pass", "AWS_ROLE_ARN": "arn:aws:iam::1:role/miller"}


def test_each_source_of_aws_credentials_comes_before_the_next(amazon):
    write("pass", "secret-pass\n")
    write("home/.aws/credentials", "[default]\r\naws_access_key_id=PARENT\r\nAWS_SECRET_ACCESS_KEY = parent-secret\r\n")
    agent = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": amazon.issuer.url + "/agent"}
    settings = {}
    for kind, more in {
        "INSTANCE": {},
        "CONTAINER": agent | {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "pass"},
        "PARENT": {"HOME": Path("home").resolve()},
        "WEB": WEB_IDENTITY,
        AWS_KEY: OWN_KEYS,
    }.items():
        settings |= more
        assert amazon.kind_of_keys(**settings) == kind


def test_a_profile_assumes_a_role_in_its_region(amazon):
    config = """# Comments and other tools' settings are passed over.
[profile mill]
role_arn = arn:aws:iam::1:role/miller
source_profile = parent
region = eu-west-1
s3 =
  region = elsewhere
external_id = x
[profile parent]
aws_access_key_id = PARENT
aws_secret_access_key = parent-secret
"""
    amazon.region = "eu-west-1"
    assert amazon.kind_of_keys(AWS_CONFIG_FILE=write("config", config), AWS_PROFILE="mill") == "ROLE"
    assert len(amazon.used) == len(amazon.front.requests)


def test_the_region_of_a_bucket_is_learned(amazon):
    amazon.region = "ap-south-1"
    assert amazon.kind_of_keys(**OWN_KEYS) == AWS_KEY


def test_temporary_keys_are_renewed(amazon):
    amazon.lifetime = 0
    amazon.run()
    assert len(set(amazon.used)) == len(amazon.used) > 5


def test_the_requests_of_a_multipart_upload_are_signed(amazon):
    write("in.txt", ("x" * 999 + "\n") * 9000)
    amazon.run(statement=f"INSERT INTO '{amazon.bucket.url}/out.csv' SELECT * FROM 'in.txt'", **OWN_KEYS)
    assert any("partNumber=2" in request.target for request in amazon.front.requests)
    assert len(amazon.used) == len(amazon.front.requests)


def test_an_instances_metadata_server_that_starts_late_is_found(amazon):
    with HttpServer(lambda request: amazon.issue(request) if len(late.requests) > 1 else None) as late:
        assert amazon.kind_of_keys(AWS_EC2_METADATA_SERVICE_ENDPOINT=late.url) == "INSTANCE"


def test_without_aws_credentials_only_a_public_bucket_opens(amazon):
    error = amazon.run(error_of, AWS_EC2_METADATA_DISABLED="true")
    assert re.search("access is denied.*no AWS credentials were found", error)
    amazon.is_public = True
    assert amazon.run(AWS_EC2_METADATA_DISABLED="true") == "n\n7\n"
    assert amazon.issuer.requests == []


def test_wrong_aws_credentials_are_explained_without_secrets(amazon):
    write("pass", "another-secret")
    write("config", "[profile sso]\nsso_session = s\n[profile loop]\nrole_arn = r\nsource_profile = loop\n")
    for settings, cause in [
        (OWN_KEYS | {"AWS_SECRET_ACCESS_KEY": "another-secret"}, "SignatureDoesNotMatch: No.); the credentials are"),
        ({"AWS_ACCESS_KEY_ID": AWS_KEY}, "and not its secret"),
        (WEB_IDENTITY, "role/miller gives no AWS credentials (HTTP 403: AccessDenied"),
        ({"AWS_CONTAINER_CREDENTIALS_FULL_URI": amazon.issuer.url + "/agent"}, "agent gives no AWS credentials"),
        ({"AWS_PROFILE": "gone"}, "AWS_PROFILE names gone"),
        ({"AWS_PROFILE": "sso"}, "single sign-on"),
        ({"AWS_PROFILE": "loop"}, "is its own source_profile"),
    ]:
        error = amazon.run(error_of, AWS_CONFIG_FILE="config", **settings)
        assert cause in error
        assert "another-secret" not in error
