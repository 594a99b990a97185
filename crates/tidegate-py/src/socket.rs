//! The budgets of one WebSocket whose I/O is ccxt's.

use std::sync::{Arc, Mutex};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tidegate::Verdict;
use tidegate::embed::socket::{self, Dialed, Listener, TIMER_INTERVAL};
use tidegate::embed::{MessageKind, OutboundMessage, PlacementHandle};

use crate::call::Reply;
use crate::convert::{OrRaise, optional_duration};
use crate::limiter::Limiter;
use crate::pending::Pending;
use crate::process::{ProcessLocal, lock};
use crate::search::Placement;
use crate::watch::Watch;

#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Socket(ProcessLocal<Arc<socket::Socket>>);

/// A message that has been read.
#[pyclass(frozen, module = "tidegate._native")]
pub(crate) struct Message {
    /// "heartbeat", "call" or "other".
    #[pyo3(get)]
    kind: &'static str,
    #[pyo3(get)]
    id: Option<String>,
    listener: Listener,
    outgoing: Mutex<Option<OutboundMessage>>,
    refusal: Arc<Mutex<Option<String>>>,
    placement: Arc<Mutex<Option<PlacementHandle>>>,
}

#[pymethods]
impl Message {
    /// Once it has been refused: what the venue would have answered.
    #[getter]
    fn refusal(&self) -> Option<String> {
        lock(&self.refusal).clone()
    }

    /// Once it has been admitted: its orders, if it places any. This can be taken once.
    fn take_placement(&self) -> Option<Placement> {
        lock(&self.placement).take().map(Placement::watched)
    }

    /// Says that nobody waits for the message's answer any more.
    fn abandon(&self) {
        self.listener.disconnect();
    }
}

#[pymethods]
impl Socket {
    #[classattr]
    const TIMER_INTERVAL: f64 = TIMER_INTERVAL.as_secs_f64();

    /// With no watch, the socket only observes.
    #[new]
    fn new(
        py: Python<'_>,
        limiter: &Limiter,
        watch: Option<&Watch>,
        url: &str,
        bot: &str,
        api_key: Option<&str>,
    ) -> PyResult<Socket> {
        let limiter = limiter.0.get()?;
        let endpoint = limiter.venue().stream_endpoint(url).or_raise(py)?;
        let socket = socket::Socket::new(limiter, &endpoint, Some(bot), api_key).or_raise(py)?;
        let socket = match watch {
            Some(watch) => socket.watched_by(watch.0.get()?),
            None => socket.without_caps(),
        };
        Ok(Socket(ProcessLocal::new(Arc::new(socket))))
    }

    fn admit_dial(&self, max_wait: Option<f64>) -> PyResult<Pending> {
        let (socket, max_wait) = (Arc::clone(self.0.get()?), optional_duration("max_wait", max_wait)?);
        Ok(Pending::new(async move { socket.admit_dial(max_wait).await }))
    }

    fn opened(&self) -> PyResult<()> {
        self.0.get()?.dialed(Dialed::Open);
        Ok(())
    }

    /// With no reply, nothing reached the venue. A wait is returned if a ban has yet to be stored.
    fn not_opened(&self, py: Python<'_>, reply: Option<&Reply>) -> PyResult<Option<Pending>> {
        let ending = reply.map_or(Dialed::NotSent, |reply| Dialed::Refused(reply.borrowed()));
        self.flush_ban_if(py, self.0.get()?.dialed(ending).is_some())
    }

    fn on_outbound(&self, text: &str) -> PyResult<Message> {
        let outgoing = self.0.get()?.on_outbound(text.as_bytes());
        let kind = match outgoing.kind {
            MessageKind::Heartbeat => "heartbeat",
            MessageKind::Call => "call",
            MessageKind::Other => "other",
        };
        Ok(Message {
            kind,
            id: outgoing.id(),
            listener: Listener::default(),
            outgoing: Some(outgoing).into(),
            refusal: Arc::default(),
            placement: Arc::default(),
        })
    }

    /// The message must be sent as soon as this is decided.
    fn admit(&self, message: &Message, max_wait: Option<f64>) -> PyResult<Pending> {
        let (socket, max_wait, refusal) = (
            Arc::clone(self.0.get()?),
            optional_duration("max_wait", max_wait)?,
            Arc::clone(&message.refusal),
        );
        let (outgoing, listener) = (lock(&message.outgoing).take(), message.listener.clone());
        let outgoing = outgoing
            .ok_or_else(|| PyValueError::new_err("this message has been admitted or refused already"))?;
        let placement = Arc::clone(&message.placement);
        Ok(Pending::new(async move {
            let admitted = socket.admit(outgoing, max_wait, &listener).await.map_err(|unsent| {
                *lock(&refusal) = Some(unsent.answer);
                unsent.error
            })?;
            *lock(&placement) = admitted.placement().cloned();
            drop(socket.depart(admitted));
            Ok(())
        }))
    }

    fn admit_ping(&self) -> PyResult<Pending> {
        let socket = Arc::clone(self.0.get()?);
        Ok(Pending::infallible(async move { drop(socket.admit_ping().await) }))
    }

    /// A wait is returned if the message announces a ban that has yet to be stored.
    fn on_inbound(&self, py: Python<'_>, text: &str) -> PyResult<Option<Pending>> {
        let outcome = self.0.get()?.on_inbound(text);
        self.flush_ban_if(py, outcome.is_some_and(|outcome| outcome.verdict() == Verdict::Banned))
    }

    fn on_inbound_binary(&self, py: Python<'_>, message: &[u8]) -> PyResult<Option<Pending>> {
        let outcome = self.0.get()?.on_inbound_binary(message);
        self.flush_ban_if(py, outcome.is_some_and(|outcome| outcome.verdict() == Verdict::Banned))
    }

    fn closed(&self, code: u16) -> PyResult<()> {
        self.0.get()?.closed(code);
        Ok(())
    }

    fn on_timer(&self) -> PyResult<Pending> {
        let socket = Arc::clone(self.0.get()?);
        Ok(Pending::infallible(async move { socket.on_timer().await }))
    }

    /// Closes the socket now. The wait ends once the results of its orders are in the journal.
    fn close(&self) -> PyResult<Pending> {
        let socket = Arc::clone(self.0.get()?);
        socket.close();
        Ok(Pending::infallible(async move { socket.flush().await }))
    }

    fn learn_alias(&self, name: &str, meaning: &str) -> PyResult<()> {
        self.0.get()?.learn_alias(name, meaning);
        Ok(())
    }
}

impl Socket {
    fn flush_ban_if(&self, py: Python<'_>, is_banned: bool) -> PyResult<Option<Pending>> {
        if !is_banned {
            return Ok(None);
        }
        let socket = Arc::clone(self.0.get()?);
        Pending::start(py, async move {
            socket.flush_ban().await;
            Ok(())
        })
    }
}
