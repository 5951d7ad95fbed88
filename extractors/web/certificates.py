"""Notes the captures whose server could not prove who it was."""

from socialcrawl.plugin import Fetched, Processor


class Certificates(Processor):
    name = "certificates"
    order = 100

    def process(self, fetched: Fetched) -> None:
        if fetched.bad_certificate:
            fetched.annotations.append("badCertificate")
