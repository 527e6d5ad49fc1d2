"""The least that serves a river model: no checks, no intervals and no learning meanwhile."""

import sys

import orjson
import uvicorn
from river import linear_model, stream
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

path, port, http, loop = sys.argv[1:]
model = linear_model.LinearRegression()
for row, _ in stream.iter_csv(path):
    x = {name: float(cell) for name, cell in row.items()}
    model.learn_one(x, x.pop("y"))


async def predict(request):
    rows = orjson.loads(await request.body())
    many = isinstance(rows, list)
    predicted = list(map(model.predict_one, rows)) if many else model.predict_one(rows)
    answer = orjson.dumps({"prediction": predicted}, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(answer, media_type="application/json")


app = Starlette(routes=[Route("/predict", predict, methods=["POST"])])
stack = {"http": http, "loop": loop, "log_level": "error", "access_log": False}
uvicorn.run(app, host="127.0.0.1", port=int(port), **stack)
