//! A document as text, Markdown or a page, and the axes and marks of charts. It knows no job.

pub mod axis;
pub mod chart;
pub mod html;
pub mod ladder;
pub mod markdown;
pub mod metrics;
pub mod page;
pub mod report;
pub mod text;
