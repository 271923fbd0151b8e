"""Short digests of data, by which a stopped job knows whether it is the same job."""

import hashlib
import json

import numpy as np
import pandas as pd

from jaxrec.data.interactions import Interactions


def checksum_of(data: Interactions) -> str:
    ids = json.dumps([data.user_ids.values.tolist(), data.item_ids.values.tolist()]).encode()
    texts = b"" if data.texts is None else pd.util.hash_array(data.texts, categorize=False)
    amounts = [part for part in (data.events.times, data.events.weights) if part is not None]
    amounts += [table.to_bytes() for table in (data.user_table, data.item_table) if table]
    return digest_of(ids, data.users, data.items, data.liked, texts, *amounts)


def digest_of(*parts: bytes | np.ndarray) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part if isinstance(part, bytes) else part.tobytes())
    return digest.hexdigest()[:12]
