"""The commonest reason for which a record is rejected."""

from streamreg.kernels.text.records import RejectedRecord


def undecodable(detail: str) -> RejectedRecord:
    return RejectedRecord("undecodable", detail)
